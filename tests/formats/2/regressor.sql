BEGIN TRANSACTION;
CREATE TABLE regressor_predictions (
	source_topic VARCHAR(249) NOT NULL, 
	source_partition INTEGER NOT NULL, 
	source_offset BIGINT NOT NULL, 
	source_line INTEGER NOT NULL, 
	id TEXT, 
	prediction TEXT, 
	probabilities JSON, 
	version BIGINT, 
	rule TEXT, 
	PRIMARY KEY (source_topic, source_partition, source_offset, source_line)
);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,1,'401281','50.81398188398122',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,2,'401282','29.993406763189768',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,3,'401283','33.613387589438695',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,4,'401284','22.46608536598136',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,5,'401285','61.23931321139887',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,6,'401286','25.429160438191396',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,7,'401287','17.296765576332056',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,8,'401288','37.28309678334319',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,9,'401289','41.98032699408801',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,10,'401290','43.75166056339581',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,11,'401291','17.68523931345045',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,12,'401292','74.42939066380075',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,13,'401293','46.22986550999156',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,14,'401294','52.41560773712251',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,15,'401295','52.42358308414156',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,16,'401296','52.72000749009254',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,17,'401297','80.14414341588429',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,18,'401298','76.61154716287297',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,19,'401299','50.85607949496501',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,20,'401300','33.252324464273386',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,21,'401231','2.7304028339796225',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,22,'401232','49.691796051882825',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,23,'401233','57.854036002935544',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,24,'401234','27.7423825257264',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,25,'401235','78.6760419734274',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,26,'401236','49.86002198779628',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,27,'401237','61.14990894130145',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,28,'401238','40.54109235450913',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,29,'401239','25.397979674357043',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,30,'401240','77.89710648910227',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,31,'401241','73.59158514486212',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,32,'401242','78.60826523421926',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,33,'401243','48.61666015036349',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,34,'401244','10.547022444447595',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,35,'401245','39.867746366181834',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,36,'401246','78.84807781091703',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,37,'401247','26.940687739721575',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,38,'401248','17.507406878161415',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,39,'401249','52.35730462101821',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,40,'401250','64.8633242213268',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,41,'401251','70.16295713051912',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,42,'401252','52.5351206693626',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,43,'401253','80.12639433422069',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,44,'401254','13.01105965920712',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,45,'401255','34.12074535811224',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,46,'401256','74.439734601372',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,47,'401257','28.28512841212132',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,48,'401258','69.05348143092488',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,49,'401259','17.652948548813185',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,50,'401260','42.62131428477117',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,51,'401261','71.4049643560584',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,52,'401262','4.050044074185617',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,53,'401263','56.361722925190804',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,54,'401264','31.837657217690573',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,55,'401265','81.7338102447496',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,56,'401266','22.477658673605152',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,57,'401267','55.31988977956769',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,58,'401268','42.166974815920575',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,59,'401269','48.87446667248641',NULL,2,NULL);
INSERT INTO "regressor_predictions" VALUES('regressor.classify',0,0,60,'401270','71.60120862813767',NULL,2,NULL);
COMMIT;
